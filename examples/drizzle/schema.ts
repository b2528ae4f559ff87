import { sql } from "drizzle-orm";
import { date, integer, pgTable, text } from "drizzle-orm/pg-core";

export const ticket = pgTable("ticket", {
  id: integer().primaryKey().generatedAlwaysAsIdentity(),
  // add_serial() fills it. The $default lets an insert leave it out.
  number: text().notNull().unique().$default(() => sql`default`),
  title: text().notNull(),
});

export const orders = pgTable("orders", {
  number: integer().primaryKey().default(sql`serial_next('orders'::text)`),
});

export const invoice = pgTable("invoice", {
  id: integer().primaryKey().generatedAlwaysAsIdentity(),
  number: text().unique(),
  issuedOn: date("issued_on").notNull(),
});
