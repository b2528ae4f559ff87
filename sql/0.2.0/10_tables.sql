
-- New columns of the released tables. The gapless counters come first: a commit that holds them
-- may still draw, and would wait for a worker that our lock on the store kept out.

ALTER TABLE serialgrain.gapless_counters ADD first bigint, ADD last_date date;
COMMENT ON TABLE serialgrain.gapless_counters IS 'the counters of gapless numbers';
COMMENT ON COLUMN serialgrain.gapless_counters.first IS
    'the number that the series began with, if that is known';
COMMENT ON COLUMN serialgrain.gapless_counters.last_date IS
    'the latest date of a document in the series, if that is known';

-- Clearing leased_from writes every new row a second time, perhaps before anything can be pruned.
-- So a page keeps room for two versions of each row, which spares the index.
ALTER TABLE serialgrain.counters ADD leased_from bigint, SET (fillfactor = 50);
COMMENT ON COLUMN serialgrain.counters.leased_from IS
    'while the counter is busy, its position when the lease was taken';
