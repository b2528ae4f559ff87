#!/bin/sh
set -e
npx drizzle-kit generate --custom --name serialgrain
echo 'CREATE EXTENSION serialgrain;' > drizzle/0000_serialgrain.sql
npx drizzle-kit generate --name tables
npx drizzle-kit generate --custom --name gapless
echo "SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{#####}');" > drizzle/0002_gapless.sql
npx drizzle-kit migrate
npx tsx tour.ts
