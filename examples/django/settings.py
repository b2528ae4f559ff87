import os

INSTALLED_APPS = ["tickets", "billing"]

# The host, port and user come from PGHOST, PGPORT and PGUSER.
DATABASES = {
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]},
}
