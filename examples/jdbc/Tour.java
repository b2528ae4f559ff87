import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;

public class Tour {
    public static void main(String[] arguments) throws Exception {
        String url = arguments[0];
        try (var connection = DriverManager.getConnection(url);
                var migration = connection.createStatement()) {
            migration.execute(Files.readString(Path.of("migration.sql")));

            System.out.println("insert: " + insert(connection, "First").get(0));
            System.out.println("bulk: " + String.join(" ", insert(connection, "A", "B", "C")));
            System.out.println("batch: " + String.join(" ", batch(connection, "labels", 3)));
        }

        Callable<List<String>> writer = () -> write(url);
        var pool = Executors.newFixedThreadPool(4);
        var results = pool.invokeAll(Collections.nCopies(4, writer));
        pool.shutdown();
        var numbers = new HashSet<String>();
        for (var result : results) {
            numbers.addAll(result.get());
        }
        System.out.println("writers: " + numbers.size() + " different numbers");

        try (var connection = DriverManager.getConnection(url)) {
            System.out.println("invoice: " + invoice(connection));
        }
    }

    static List<String> insert(Connection connection, String... titles) throws SQLException {
        String sql = "INSERT INTO ticket (title) VALUES (?)";
        try (var statement = connection.prepareStatement(sql, new String[] {"number"})) {
            for (String title : titles) {
                statement.setString(1, title);
                statement.addBatch();
            }
            statement.executeBatch();
            return firstColumn(statement.getGeneratedKeys());
        }
    }

    static String invoice(Connection connection) throws SQLException {
        String sql = "INSERT INTO invoice (issued_on) VALUES ('2026-03-01') RETURNING id";
        try (var insert = connection.prepareStatement(sql);
                var select = connection.prepareStatement("SELECT number FROM invoice WHERE id = ?")) {
            select.setLong(1, Long.parseLong(firstColumn(insert.executeQuery()).get(0)));
            return firstColumn(select.executeQuery()).get(0);
        }
    }

    static List<String> batch(Connection connection, String name, long count) throws SQLException {
        try (var statement = connection.prepareStatement("SELECT serial_next_batch(?, ?)")) {
            statement.setString(1, name);
            statement.setLong(2, count);
            return firstColumn(statement.executeQuery());
        }
    }

    static List<String> write(String url) throws SQLException {
        var numbers = new ArrayList<String>();
        try (var connection = DriverManager.getConnection(url)) {
            while (numbers.size() < 25) {
                numbers.addAll(insert(connection, "Concurrent"));
            }
        }
        return numbers;
    }

    static List<String> firstColumn(ResultSet rows) throws SQLException {
        var values = new ArrayList<String>();
        while (rows.next()) {
            values.add(rows.getString(1));
        }
        return values;
    }
}
