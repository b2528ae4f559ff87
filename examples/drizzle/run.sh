#!/bin/sh
set -e
npx drizzle-kit generate --custom --name serialgrain
echo 'CREATE EXTENSION serialgrain;' > drizzle/0000_serialgrain.sql
npx drizzle-kit generate --name tables
npx drizzle-kit generate --custom --name numbers
cat > drizzle/0002_numbers.sql <<'SQL'
SELECT serialgrain.add_serial('ticket', 'number', 'T-{#####}');
SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{YYYY}-{####}',
    date_column => 'issued_on');
SQL
npx drizzle-kit migrate
npx tsx tour.ts
