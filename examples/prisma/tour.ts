import { PrismaPg } from "@prisma/adapter-pg";
import { PrismaClient } from "./generated/client.ts";

// The rest comes from PGHOST, PGPORT, PGUSER and PGDATABASE.
const db = new PrismaClient({ adapter: new PrismaPg({ max: 4 }) });

const first = await db.ticket.create({ data: { title: "First" } });
console.log("insert:", first.number);

const data = ["A", "B", "C"].map((title) => ({ title }));
const tickets = await db.ticket.createManyAndReturn({ data });
console.log("bulk:", ...tickets.map((row) => row.number));

const batch = await db.$queryRaw<{ n: bigint }[]>`SELECT serial_next_batch(${"labels"}, ${3}) AS n`;
console.log("batch:", ...batch.map((row) => String(row.n)));

const write = () => db.ticket.create({ data: { title: "Concurrent" } });
const written = await Promise.all(Array.from({ length: 100 }, write));
console.log("writers:", new Set(written.map((row) => row.number)).size, "different numbers");

const { id } = await db.invoice.create({ data: { issued_on: new Date("2026-03-01") } });
const numbered = await db.invoice.findUniqueOrThrow({ where: { id } });
console.log("invoice:", numbered.number);

await db.$disconnect();
