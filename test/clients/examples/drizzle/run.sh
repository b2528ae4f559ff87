#!/bin/sh
set -e
npx drizzle-kit generate --custom --name serialgrain
echo 'CREATE EXTENSION serialgrain;' > drizzle/0000_serialgrain.sql
npx drizzle-kit generate --name ticket
npx drizzle-kit migrate
npx tsx tour.ts
