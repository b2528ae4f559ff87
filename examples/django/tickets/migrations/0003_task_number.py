from django.db import migrations

NUMBER_TASKS = """
CREATE FUNCTION number_task() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.number := serial_next('task:' || NEW.project);
    RETURN NEW;
END $$;

CREATE TRIGGER task_number BEFORE INSERT ON tickets_task
    FOR EACH ROW WHEN (NEW.number IS NULL) EXECUTE FUNCTION number_task();
"""


class Migration(migrations.Migration):
    dependencies = [("tickets", "0002_tables")]
    operations = [migrations.RunSQL(NUMBER_TASKS, "DROP FUNCTION number_task CASCADE")]
