# A commit takes the row locks that its stamps need before it takes a counter. Otherwise it would
# wait, counter in hand, for a transaction that needs that counter to finish.

setup
{
    CREATE EXTENSION serialgrain;
    CREATE TABLE customer (id int PRIMARY KEY);
    CREATE TABLE invoice (
        id int PRIMARY KEY, customer int REFERENCES customer, posted boolean, number int UNIQUE);
    CREATE TABLE line (invoice int REFERENCES invoice);
    SELECT serialgrain.add_gapless('invoice', 'number', condition => 'NEW.posted');
    INSERT INTO customer VALUES (1);
    INSERT INTO invoice VALUES (1, 1, false);
}

teardown
{
    DROP TABLE line, invoice, customer;
    DROP EXTENSION serialgrain;
}

session poster
step post { UPDATE invoice SET posted = true WHERE id = 1; }
step show { SELECT id, number FROM invoice ORDER BY id; }

session other
setup { BEGIN; }
step add_line { INSERT INTO line VALUES (1); }
step lock_customer { SELECT id FROM customer FOR UPDATE; }
step add_invoice { INSERT INTO invoice VALUES (2, 1, true); }
step commit { COMMIT; }

permutation add_line add_invoice post commit show
permutation lock_customer add_invoice post commit show
