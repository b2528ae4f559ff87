#!/bin/sh
set -e
# Prisma Migrate needs an engine that is not on npm, so migrate.ts stands in for it. The variables
# keep `generate` from downloading that engine, and from checking for updates.
CHECKPOINT_DISABLE=1 PRISMA_SCHEMA_ENGINE_BINARY=/bin/false npx prisma generate
npx tsx migrate.ts
npx tsx tour.ts
