-- With these, a rename reads only the rows that it is about. The library finds them by their names.

CREATE INDEX IF NOT EXISTS counters_scope
    ON serialgrain.counters (serialgrain_internal.scope_of(name))
    WHERE serialgrain_internal.scope_of(name) IS NOT NULL;
CREATE INDEX IF NOT EXISTS gapless_counters_scope
    ON serialgrain.gapless_counters (serialgrain_internal.scope_of(name))
    WHERE serialgrain_internal.scope_of(name) IS NOT NULL;
CREATE INDEX IF NOT EXISTS skips_scope
    ON serialgrain.skips (serialgrain_internal.scope_of(name))
    WHERE serialgrain_internal.scope_of(name) IS NOT NULL;
CREATE INDEX IF NOT EXISTS skips_name ON serialgrain.skips (name);
CREATE INDEX IF NOT EXISTS write_offs_scope
    ON serialgrain.write_offs (serialgrain_internal.scope_of(counter))
    WHERE serialgrain_internal.scope_of(counter) IS NOT NULL;
CREATE INDEX IF NOT EXISTS write_offs_name ON serialgrain.write_offs (counter);
