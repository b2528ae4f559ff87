#!/bin/sh
set -e
python -m django migrate --settings settings --verbosity 0
python -m django tour --settings settings
