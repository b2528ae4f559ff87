from django.db import migrations

POLICIES = {
    "billing_tenant": "key = current_setting('app.tenant')",
    "billing_invoice": "tenant_id = current_setting('app.tenant')",
    "billing_line": "EXISTS (SELECT FROM billing_invoice AS own WHERE own.id = invoice_id)",
}

# A NULL scope means every tenant, so this must not use current_setting('app.tenant', true).
MY_AUDIT = """
CREATE FUNCTION billing_my_audit() RETURNS TABLE (first text, last text, ok boolean)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT first_number, last_number, ok
    FROM serialgrain.audit('public.billing_invoice', scope => current_setting('app.tenant'))
$$;
REVOKE EXECUTE ON FUNCTION billing_my_audit FROM PUBLIC
"""


def policy(table: str, rule: str) -> migrations.RunSQL:
    return migrations.RunSQL(
        [f"CREATE POLICY own ON {table} USING ({rule})",
         f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY"],
        reverse_sql=[f"ALTER TABLE {table} DISABLE ROW LEVEL SECURITY",
                     f"DROP POLICY own ON {table}"],
    )


class Migration(migrations.Migration):
    dependencies = [("billing", "0002_numbers")]
    operations = [
        *(policy(table, rule) for table, rule in POLICIES.items()),
        migrations.RunSQL(MY_AUDIT, reverse_sql="DROP FUNCTION billing_my_audit"),
    ]
