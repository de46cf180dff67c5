"""The database: its tables, transactions, migrations and large arrays."""
