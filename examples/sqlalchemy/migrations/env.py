from alembic import context

from models import Base, engine


def compare_default(context, database_column, model_column, in_database, default, in_model):
    # Alembic's own comparison runs both defaults. None leaves other columns to it.
    return in_database != in_model if "serial_next" in f"{in_database} {in_model}" else None


def include_name(name, kind, parents):
    return (kind, name) != ("schema", "serialgrain")


with engine.connect() as connection:
    context.configure(
        connection,
        target_metadata=Base.metadata,
        compare_server_default=compare_default,
        include_schemas=True,
        include_name=include_name,
    )
    with context.begin_transaction():
        context.run_migrations()
