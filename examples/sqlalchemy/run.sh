#!/bin/sh
set -e
alembic upgrade head
python tour.py
