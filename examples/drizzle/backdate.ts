import { sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import { ticket } from "./schema.ts";

const db = drizzle({ connection: {} });

const day = "2020-01-01";
const number = sql`serial_next_text('T-{YYYY}-{#####}', on_date => ${day})`;
const [late] = await db.insert(ticket).values({ number, title: "Late" }).returning();
console.log(late.number);

await db.$client.end();
