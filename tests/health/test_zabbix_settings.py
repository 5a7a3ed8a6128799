def test_the_settings_table_of_zabbix_7_4(site):
    site.history()
    site.init()
    site.sql("CREATE TABLE settings AS SELECT 'not Zabbix' AS owner")
    assert "Zabbix" not in site.findings()
    site.sql("""
        DROP TABLE settings;
        CREATE TABLE settings (name varchar(255) PRIMARY KEY, type integer NOT NULL,
            value_str text NOT NULL DEFAULT '', value_int integer NOT NULL DEFAULT 0);
        INSERT INTO settings VALUES
            ('hk_history_mode', 2, '', 1), ('hk_history_global', 2, '', 1), ('hk_history', 1, '31d', 0)""")
    findings = site.findings()
    assert "housekeeper is on for history" in findings
    assert "override is 31d" in findings
    site.sql("UPDATE settings SET value_int = 0")
    assert "Zabbix" not in site.findings()
