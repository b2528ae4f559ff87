import { sql } from "drizzle-orm";
import { integer, pgTable, text } from "drizzle-orm/pg-core";

export const ticket = pgTable("ticket", {
  id: integer().primaryKey().generatedAlwaysAsIdentity(),
  number: text().notNull().unique().default(sql`serial_next_text('T-{YYYY}-{#####}'::text)`),
  title: text().notNull(),
});

export const invoice = pgTable("invoice", {
  id: integer().primaryKey().generatedAlwaysAsIdentity(),
  number: text().unique(),
});
