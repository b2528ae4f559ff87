import { defineConfig } from "drizzle-kit";

export default defineConfig({
  dialect: "postgresql",
  schema: "schema.ts",
  // The rest comes from PGHOST, PGPORT, PGUSER and PGDATABASE.
  dbCredentials: { url: "postgresql://" },
});
