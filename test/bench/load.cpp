// The benchmark's client. Unlike pgbench it can also talk to Redis, so that one program drives
// every contender.
//
//     load CONNINFO REDIS_SOCKET CLIENTS WARM_UP SECONDS NAMES STEP...
//
// Each client makes WARM_UP passes that are not timed. It then repeats the steps until the time is
// up, and at least once. Each pass starts with a value such as "name 17", picked at random among
// NAMES. A step is one of:
//
//     work    sleep for 2 ms, as an application busy with something else
//     incr    replace the value by the answer of Redis to INCR value
//     SQL     a prepared statement, with the value as $1 if it wants it
//
// The output is JSON. "repeats" counts the numbers that statements returned more than once.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <libpq-fe.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace
{

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

struct Options
{
	std::string conninfo;
	std::string redis_socket;
	int clients;
	int warm_up;
	Seconds duration;
	std::int64_t names;
	std::vector<std::string> steps;
};

[[noreturn]] void
fail(const std::string &message)
{
	std::fprintf(stderr, "%s\n", message.c_str());
	std::_Exit(EXIT_FAILURE);
}

class Client
{
public:
	explicit Client(const Options &options) : options(options)
	{
		postgres = PQconnectdb(options.conninfo.c_str());
		if (PQstatus(postgres) != CONNECTION_OK)
			fail(PQerrorMessage(postgres));

		for (std::size_t index = 0; index < options.steps.size(); index++)
		{
			const std::string &step = options.steps[index];
			if (step == "incr")
				connect_to_redis();
			else if (step != "work")
				take(PQprepare(postgres, std::to_string(index).c_str(), step.c_str(), 0, nullptr));
		}
		for (int pass = 0; pass < options.warm_up; pass++)
			run_steps("name 1");
	}

	Client(const Client &) = delete;

	~Client()
	{
		PQfinish(postgres);
		if (redis >= 0)
			close(redis);
	}

	void run(Clock::time_point start)
	{
		std::mt19937_64 random(std::random_device{}());
		std::uniform_int_distribution<std::int64_t> pick(1, options.names);

		std::this_thread::sleep_until(start);
		Clock::time_point now = Clock::now();
		do
		{
			const Clock::time_point began = now;
			run_steps("name " + std::to_string(pick(random)));
			now = Clock::now();
			latencies.emplace_back(now - began);
		} while (now - start < options.duration);
		rate = latencies.size() / Seconds(now - start).count();
	}

	double rate = 0; // passes a second
	std::vector<Seconds> latencies;
	std::vector<std::int64_t> numbers;

private:
	void run_steps(std::string value)
	{
		for (std::size_t index = 0; index < options.steps.size(); index++)
		{
			const std::string &step = options.steps[index];
			if (step == "work")
				std::this_thread::sleep_for(std::chrono::milliseconds(2));
			else if (step == "incr")
				value = increment(value);
			else
			{
				const char *parameter = value.c_str();
				const int parameters = step.find("$1") == std::string::npos ? 0 : 1;
				take(PQexecPrepared(postgres, std::to_string(index).c_str(), parameters, &parameter,
									nullptr, nullptr, 0));
			}
		}
	}

	void take(PGresult *result)
	{
		const ExecStatusType status = PQresultStatus(result);
		if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
			fail(PQerrorMessage(postgres));
		for (int row = 0; row < PQntuples(result) && PQnfields(result) > 0; row++)
			numbers.push_back(std::atoll(PQgetvalue(result, row, 0)));
		PQclear(result);
	}

	void connect_to_redis()
	{
		sockaddr_un address{};
		address.sun_family = AF_UNIX;
		options.redis_socket.copy(address.sun_path, sizeof(address.sun_path) - 1);
		redis = socket(AF_UNIX, SOCK_STREAM, 0);
		if (connect(redis, reinterpret_cast<sockaddr *>(&address), sizeof(address)) != 0)
			fail("could not connect to Redis");
	}

	std::string increment(const std::string &key)
	{
		const std::string request = "INCR \"" + key + "\"\r\n";
		if (write(redis, request.data(), request.size()) != static_cast<ssize_t>(request.size()))
			fail("could not write to Redis");

		// An integer comes back as ":123\r\n".
		std::string reply;
		while (reply.empty() || reply.back() != '\n')
		{
			char buffer[64];
			const ssize_t length = read(redis, buffer, sizeof(buffer));
			if (length <= 0)
				fail("could not read from Redis");
			reply.append(buffer, length);
		}
		if (reply[0] != ':')
			fail("Redis answered " + reply);
		return reply.substr(1, reply.size() - 3);
	}

	const Options &options;
	PGconn *postgres;
	int redis = -1;
};

void
report(const std::deque<Client> &clients)
{
	double rate = 0;
	std::vector<Seconds> latencies;
	std::vector<std::int64_t> numbers;
	for (const Client &client : clients)
	{
		rate += client.rate;
		latencies.insert(latencies.end(), client.latencies.begin(), client.latencies.end());
		numbers.insert(numbers.end(), client.numbers.begin(), client.numbers.end());
	}
	std::sort(latencies.begin(), latencies.end());
	std::sort(numbers.begin(), numbers.end());
	const auto repeats = numbers.end() - std::unique(numbers.begin(), numbers.end());

	std::printf("{\"rate\": %f, \"p99\": %.9f, \"repeats\": %td}\n", rate,
				latencies[latencies.size() * 99 / 100].count(), repeats);
}

} // namespace

int
main(int argc, char **argv)
{
	if (argc < 8)
		fail("usage: load CONNINFO REDIS_SOCKET CLIENTS WARM_UP SECONDS NAMES STEP...");
	const Options options{argv[1],
						  argv[2],
						  std::stoi(argv[3]),
						  std::stoi(argv[4]),
						  Seconds(std::stod(argv[5])),
						  std::stoll(argv[6]),
						  {argv + 7, argv + argc}};

	std::deque<Client> clients;
	for (int index = 0; index < options.clients; index++)
		clients.emplace_back(options);

	// Late enough for every thread to be waiting for it.
	const Clock::time_point start = Clock::now() + std::chrono::milliseconds(20);
	std::deque<std::thread> threads;
	for (Client &client : clients)
		threads.emplace_back(&Client::run, &client, start);
	for (std::thread &thread : threads)
		thread.join();

	report(clients);
}
