import { readFileSync } from "node:fs";
import pg from "pg";

const pool = new pg.Pool();
await pool.query(readFileSync("migration.sql", "utf8"));
await pool.end();
