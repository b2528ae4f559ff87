// Reads a JSON list of statements, and prints the outcome of each as editions.py gives it.
import { readFileSync } from "node:fs";
import { PGlite } from "@electric-sql/pglite";
import { citext } from "@electric-sql/pglite/contrib/citext";

const db = await PGlite.create({ extensions: { citext } });
const parsers = Object.fromEntries(Object.keys(db.parsers).map((type) => [type, (text) => text]));
const outcomes = [];

for (const statement of JSON.parse(readFileSync(0, "utf8"))) {
  try {
    const { rows } = (await db.exec(statement, { rowMode: "array", parsers })).at(-1);
    outcomes.push(rows.map((row) => row.map((cell) => cell ?? "NULL").join("|")));
  } catch (error) {
    outcomes.push(error.code ?? String(error));
  }
}
await db.close();
console.log(JSON.stringify(outcomes));
