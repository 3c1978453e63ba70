"""The files in which a dbt project has its settings."""

PROJECT_FILE, PROFILES_FILE = "dbt_project.yml", "profiles.yml"
#: They hold Headrace's own settings, if the first says `format = "dbt"`.
SETTINGS_FILE, LOCAL_FILE = "headrace.toml", "headrace_local.toml"
