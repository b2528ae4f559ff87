import { eq, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import { invoice, ticket } from "./schema.ts";

const db = drizzle({ connection: { max: 4 } });

const [first] = await db.insert(ticket).values({ title: "First" }).returning();
console.log("insert:", first.number);

const rows = ["A", "B", "C"].map((title) => ({ title }));
const tickets = await db.insert(ticket).values(rows).returning();
console.log("bulk:", ...tickets.map((row) => row.number));

const batch = await db.execute(sql`SELECT serial_next_batch(${"labels"}, ${3}) AS number`);
console.log("batch:", ...batch.rows.map((row) => row.number));

const write = () => db.insert(ticket).values({ title: "Concurrent" }).returning();
const written = await Promise.all(Array.from({ length: 100 }, write));
console.log("writers:", new Set(written.map(([row]) => row.number)).size, "different numbers");

const [{ id }] = await db.insert(invoice).values({ issuedOn: "2026-03-01" }).returning();
const [numbered] = await db.select().from(invoice).where(eq(invoice.id, id));
console.log("invoice:", numbered.number);

await db.$client.end();
