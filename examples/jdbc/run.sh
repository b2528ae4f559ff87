#!/bin/sh
set -e
java -cp /usr/share/java/postgresql.jar Tour.java \
    "jdbc:postgresql://$PGHOST:$PGPORT/$PGDATABASE?user=$PGUSER"
