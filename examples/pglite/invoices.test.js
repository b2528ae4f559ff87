import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { PGlite } from "@electric-sql/pglite";

const db = new PGlite();
after(() => db.close());

await db.exec(readFileSync("serialgrain-portable.sql", "utf8"));
await db.exec(`
  CREATE TABLE invoice (tenant text, issued_on date, number text, UNIQUE (tenant, number));
  SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{YYYY}-{#####}',
                                 scope => 'tenant', date_column => 'issued_on')`);

const issue = (client, tenant) =>
  client.query("INSERT INTO invoice VALUES ($1, '2026-03-01')", [tenant]);

test("a rollback leaves no gap", async () => {
  await issue(db, "acme");
  await db.transaction(async (tx) => {
    await issue(tx, "acme");
    await tx.rollback();
  });
  await issue(db, "acme");

  const { rows } = await db.query("SELECT number FROM invoice WHERE tenant = 'acme' ORDER BY 1");
  assert.deepEqual(rows, [{ number: "INV-2026-00001" }, { number: "INV-2026-00002" }]);
});

test("an issued invoice cannot be deleted", async () => {
  await issue(db, "globex");

  await assert.rejects(db.query("DELETE FROM invoice"), { code: "23001" });
});
