import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { PGlite } from "@electric-sql/pglite";

const db = new PGlite();
after(() => db.close());

await db.exec(readFileSync("serialgrain-portable.sql", "utf8"));
await db.exec(`
  CREATE TABLE invoice (total numeric, number text UNIQUE, seal text);
  SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{###}',
                                 sealed => 'total', seal_column => 'seal')`);

test("a rollback leaves no gap", async () => {
  await db.exec("BEGIN; INSERT INTO invoice VALUES (5); ROLLBACK");
  await db.exec("INSERT INTO invoice VALUES (10)");

  const { rows } = await db.query("SELECT last_number, ok FROM serialgrain.audit('invoice')");
  assert.deepEqual(rows, [{ last_number: "INV-001", ok: true }]);
});

test("an issued invoice cannot be changed", async () => {
  await db.exec("INSERT INTO invoice VALUES (20)");

  await assert.rejects(db.exec("UPDATE invoice SET total = 0"), { code: "23001" });
});
