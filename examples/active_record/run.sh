#!/bin/sh
set -e
ruby migrate.rb
ruby tour.rb
