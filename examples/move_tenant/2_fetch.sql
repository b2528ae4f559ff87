-- On the new server, copy the tenant's rows while it goes on writing. Pass the old server's
-- address, as in -v old='host=old dbname=shop'. Then wait until pg_subscription_rel shows each
-- table in state r.

CREATE SUBSCRIPTION move_acme CONNECTION :'old' PUBLICATION move_acme;
