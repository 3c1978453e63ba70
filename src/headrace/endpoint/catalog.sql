-- The parts of PostgreSQL 15's catalog that clients read. Each statement starts a line and ends one.

-- Facts, which catalog.py fills in. Their columns start with _, so that they cannot capture the
-- argument of a macro.
CREATE TABLE __login (_database TEXT, _user TEXT, _version TEXT);
CREATE TABLE __settings (_name TEXT, _value TEXT);
CREATE TABLE __refs (_oid BIGINT, _name TEXT);
CREATE TABLE __namespaces (_oid BIGINT, _name TEXT);
CREATE TABLE __relations (
    _oid BIGINT, _namespace_oid BIGINT, _namespace TEXT, _name TEXT, _rows BIGINT, _comment TEXT,
    _view TEXT);
CREATE TABLE __columns (
    _relation BIGINT, _position SMALLINT, _name TEXT, _type BIGINT, _size SMALLINT, _modifier INT,
    _comment TEXT);
CREATE TABLE __types (_oid BIGINT, _name TEXT, _spelling TEXT, _array BIGINT);
CREATE VIEW __all_types AS
    SELECT *, 0 AS _element FROM __types
    UNION ALL SELECT _array, '_' || _name, _spelling || '[]', 0, _oid FROM __types WHERE _array > 0;

CREATE TYPE name AS TEXT;
CREATE TYPE regclass AS TEXT;
CREATE TYPE regtype AS TEXT;
CREATE TYPE regproc AS TEXT;
CREATE TYPE regnamespace AS TEXT;
CREATE TYPE sql_identifier AS TEXT;
CREATE TYPE character_data AS TEXT;
CREATE TYPE cardinal_number AS INT;
CREATE TYPE jsonb AS JSON;

CREATE VIEW pg_namespace AS
    SELECT _oid AS oid, _name AS nspname, 10 AS nspowner, NULL::TEXT[] AS nspacl
    FROM (FROM __namespaces UNION ALL VALUES (11, 'pg_catalog'), (12, 'information_schema'));
CREATE VIEW pg_class AS
    SELECT _oid AS oid, _name AS relname, _namespace_oid AS relnamespace, 0 AS reltype,
        0 AS reloftype, 10 AS relowner, if(_view IS NULL, 2, 0) AS relam, 0 AS relfilenode,
        0 AS reltablespace, 0 AS relpages, coalesce(_rows, -1)::REAL AS reltuples,
        0 AS reltoastrelid, false AS relhasindex, false AS relisshared, 'p' AS relpersistence,
        if(_view IS NULL, 'r', 'v') AS relkind, 0 AS relchecks, false AS relhasrules,
        false AS relhastriggers, false AS relhassubclass, false AS relrowsecurity,
        false AS relforcerowsecurity, true AS relispopulated, 'd' AS relreplident,
        false AS relispartition, ['=r/headrace'] AS relacl, NULL::TEXT[] AS reloptions,
        NULL::TEXT AS relpartbound,
        (SELECT count(*) FROM __columns WHERE _relation = _oid) AS relnatts, 1259 AS tableoid
    FROM __relations;
CREATE VIEW pg_attribute AS
    SELECT _relation AS attrelid, _name AS attname, _type AS atttypid, -1 AS attstattarget,
        _size AS attlen, _position AS attnum, 0 AS attndims, _modifier AS atttypmod,
        if(_size < 0, 'x', 'p') AS attstorage, '' AS attcompression, false AS attnotnull,
        false AS atthasdef, '' AS attidentity, '' AS attgenerated, false AS attisdropped,
        true AS attislocal, 0 AS attinhcount, 0 AS attcollation, NULL::TEXT[] AS attacl,
        NULL::TEXT[] AS attoptions, NULL::TEXT[] AS attfdwoptions
    FROM __columns;
CREATE VIEW pg_type AS
    SELECT _oid AS oid, _name AS typname, 11 AS typnamespace, 10 AS typowner, -1 AS typlen,
        'b' AS typtype, if(_element > 0, 'A', 'U') AS typcategory, true AS typisdefined,
        ',' AS typdelim, 0 AS typrelid, _element AS typelem, _array AS typarray,
        if(_element > 0, 'array_in', _name || 'in') AS typinput,
        if(_element > 0, 'array_recv', _name || 'recv') AS typreceive, false AS typnotnull,
        0 AS typbasetype, -1 AS typtypmod, 0 AS typndims, 0 AS typcollation,
        NULL::TEXT AS typdefault, NULL::TEXT[] AS typacl
    FROM __all_types;
CREATE VIEW pg_description AS
    SELECT objoid, 1259 AS classoid, objsubid, description
    FROM (SELECT _oid, 0, _comment FROM __relations
        UNION ALL SELECT _relation, _position, _comment FROM __columns
    ) _(objoid, objsubid, description) WHERE description IS NOT NULL;
CREATE VIEW pg_database AS
    SELECT _oid AS oid, _name AS datname, 10 AS datdba, 6 AS encoding, 'c' AS datlocprovider,
        false AS datistemplate, true AS datallowconn, -1 AS datconnlimit, 1663 AS dattablespace,
        'C' AS datcollate, 'C' AS datctype, NULL::TEXT AS daticulocale, NULL::TEXT[] AS datacl
    FROM (FROM __refs UNION ALL
        SELECT 1, _database FROM __login WHERE _database NOT IN (SELECT _name FROM __refs));
CREATE VIEW pg_roles AS
    SELECT 10 AS oid, _user AS rolname, false AS rolsuper, true AS rolinherit,
        false AS rolcreaterole, false AS rolcreatedb, true AS rolcanlogin, false AS rolreplication,
        -1 AS rolconnlimit, NULL::TIMESTAMPTZ AS rolvaliduntil, false AS rolbypassrls
    FROM __login;
CREATE VIEW pg_user AS
    SELECT _user AS usename, 10 AS usesysid, false AS usecreatedb, false AS usesuper FROM __login;
CREATE VIEW pg_settings AS SELECT _name AS "name", _value AS setting FROM __settings;
CREATE VIEW pg_tables AS
    SELECT _namespace AS schemaname, _name AS tablename, _user AS tableowner,
        NULL::TEXT AS tablespace, false AS hasindexes, false AS hasrules, false AS hastriggers,
        false AS rowsecurity
    FROM __relations, __login WHERE _view IS NULL;
CREATE VIEW pg_views AS
    SELECT _namespace AS schemaname, _name AS viewname, _user AS viewowner, _view AS definition
    FROM __relations, __login WHERE _view IS NOT NULL;
CREATE VIEW pg_stat_user_tables AS
    SELECT _oid AS relid, _namespace AS schemaname, _name AS relname, _rows AS n_live_tup
    FROM __relations WHERE _view IS NULL;
CREATE VIEW pg_keywords AS SELECT keyword_name AS word FROM duckdb_keywords();
CREATE VIEW pg_am AS SELECT 2 AS oid, 'heap' AS amname, 't' AS amtype;
CREATE VIEW pg_tablespace AS SELECT 1663 AS oid, 'pg_default' AS spcname;

-- What a lake has none of.
CREATE TABLE pg_attrdef (oid BIGINT, adrelid BIGINT, adnum INT, adbin TEXT);
CREATE TABLE pg_auth_members (roleid BIGINT, member BIGINT);
CREATE TABLE pg_collation (oid BIGINT, collname TEXT, collnamespace BIGINT);
CREATE TABLE pg_constraint (
    oid BIGINT, conname TEXT, connamespace BIGINT, contype TEXT, condeferrable BOOL,
    condeferred BOOL, convalidated BOOL, conrelid BIGINT, contypid BIGINT, conindid BIGINT,
    conparentid BIGINT, confrelid BIGINT, confupdtype TEXT, confdeltype TEXT, confmatchtype TEXT,
    conkey INT[], confkey INT[], conbin TEXT);
CREATE TABLE pg_depend (
    classid BIGINT, objid BIGINT, objsubid INT, refclassid BIGINT, refobjid BIGINT,
    refobjsubid INT, deptype TEXT);
CREATE TABLE pg_enum (oid BIGINT, enumtypid BIGINT, enumsortorder REAL, enumlabel TEXT);
CREATE TABLE pg_extension (oid BIGINT, extname TEXT, extnamespace BIGINT, extversion TEXT);
CREATE TABLE pg_foreign_table (ftrelid BIGINT, ftserver BIGINT, ftoptions TEXT[]);
CREATE TABLE pg_index (
    indexrelid BIGINT, indrelid BIGINT, indnatts INT, indnkeyatts INT, indisunique BOOL,
    indnullsnotdistinct BOOL, indisprimary BOOL, indisexclusion BOOL, indisclustered BOOL,
    indisvalid BOOL, indisreplident BOOL, indkey INT[], indcollation INT[], indclass INT[],
    indoption INT[], indexprs TEXT, indpred TEXT);
CREATE TABLE pg_indexes (schemaname TEXT, tablename TEXT, indexname TEXT, indexdef TEXT);
CREATE TABLE pg_inherits (inhrelid BIGINT, inhparent BIGINT, inhseqno INT, inhdetachpending BOOL);
CREATE TABLE pg_matviews (schemaname TEXT, matviewname TEXT, matviewowner TEXT, definition TEXT);
CREATE TABLE pg_opclass (oid BIGINT, opcname TEXT, opcdefault BOOL);
CREATE TABLE pg_policy (
    oid BIGINT, polname TEXT, polrelid BIGINT, polcmd TEXT, polpermissive BOOL, polroles BIGINT[],
    polqual TEXT, polwithcheck TEXT);
CREATE TABLE pg_proc (
    oid BIGINT, proname TEXT, pronamespace BIGINT, proowner BIGINT, prokind TEXT, proretset BOOL,
    prorettype BIGINT, proargtypes INT[], proallargtypes INT[], proargmodes TEXT[],
    proargnames TEXT[]);
CREATE TABLE pg_publication (oid BIGINT, pubname TEXT, puballtables BOOL);
CREATE TABLE pg_publication_namespace (pnpubid BIGINT, pnnspid BIGINT);
CREATE TABLE pg_publication_rel (prpubid BIGINT, prrelid BIGINT, prqual TEXT, prattrs INT[]);
CREATE TABLE pg_range (rngtypid BIGINT, rngsubtype BIGINT, rngmultitypid BIGINT);
CREATE TABLE pg_rewrite (oid BIGINT, rulename TEXT, ev_class BIGINT, ev_enabled TEXT);
CREATE TABLE pg_sequence (
    seqrelid BIGINT, seqtypid BIGINT, seqstart BIGINT, seqincrement BIGINT, seqmax BIGINT,
    seqmin BIGINT, seqcache BIGINT, seqcycle BOOL);
CREATE TABLE pg_statistic_ext (
    oid BIGINT, stxrelid BIGINT, stxname TEXT, stxnamespace BIGINT, stxstattarget INT,
    stxkind TEXT[]);
CREATE TABLE pg_trigger (oid BIGINT, tgrelid BIGINT, tgname TEXT, tgenabled TEXT, tgisinternal BOOL);
CREATE MACRO pg_get_constraintdef(id) AS NULL::TEXT, (id, pretty) AS NULL::TEXT;
CREATE MACRO pg_get_expr(tree, id) AS NULL::TEXT, (tree, id, pretty) AS NULL::TEXT;
CREATE MACRO pg_get_function_arguments(id) AS NULL::TEXT;
CREATE MACRO pg_get_function_result(id) AS NULL::TEXT;
CREATE MACRO pg_get_indexdef(id) AS NULL::TEXT, (id, place, pretty) AS NULL::TEXT;
CREATE MACRO pg_get_ruledef(id) AS NULL::TEXT, (id, pretty) AS NULL::TEXT;
CREATE MACRO pg_get_serial_sequence(relation, attribute) AS NULL::TEXT;
CREATE MACRO pg_get_statisticsobjdef_columns(id) AS NULL::TEXT;
CREATE MACRO pg_relation_is_publishable(id) AS false;
CREATE MACRO pg_table_size(id) AS NULL::BIGINT;
CREATE MACRO pg_relation_size(id) AS NULL::BIGINT;
CREATE MACRO pg_total_relation_size(id) AS NULL::BIGINT;
CREATE MACRO _pg_expandarray(items) AS {x: items[1], n: 1};

CREATE MACRO version() AS (SELECT _version FROM __pg.__login);
CREATE MACRO current_database() AS (SELECT _database FROM __pg.__login);
CREATE MACRO current_catalog() AS (SELECT _database FROM __pg.__login);
CREATE MACRO current_user() AS (SELECT _user FROM __pg.__login);
CREATE MACRO session_user() AS (SELECT _user FROM __pg.__login);
CREATE MACRO pg_get_userbyid(id) AS (SELECT _user FROM __pg.__login);
CREATE MACRO current_schemas(implicit) AS
    if(implicit, ['pg_catalog', current_schema()], [current_schema()]);
CREATE MACRO pg_setting(wanted) AS (SELECT _value FROM __pg.__settings WHERE _name = lower(wanted)),
    (wanted, optional) AS (SELECT _value FROM __pg.__settings WHERE _name = lower(wanted));
CREATE MACRO pg_backend_pid() AS 0;
CREATE MACRO pg_is_in_recovery() AS false;
CREATE MACRO pg_encoding_to_char(id) AS 'UTF8';
CREATE MACRO pg_table_is_visible(id) AS
    id IN (SELECT _oid FROM __pg.__relations WHERE _namespace = current_schema());
CREATE MACRO pg_view_sql(id) AS (SELECT _view FROM __pg.__relations WHERE _oid = id),
    (id, pretty) AS (SELECT _view FROM __pg.__relations WHERE _oid = id);
CREATE MACRO obj_description(id) AS (SELECT _comment FROM __pg.__relations WHERE _oid = id),
    (id, kind) AS (SELECT _comment FROM __pg.__relations WHERE _oid = id);
CREATE MACRO col_description(id, place) AS
    (SELECT _comment FROM __pg.__columns WHERE _relation = id AND _position = place);
CREATE MACRO format_type(id, modifier) AS (
    SELECT if(modifier > 0,
        replace(_spelling, 'numeric', format('numeric({},{})', modifier >> 16, modifier % 65536 - 4)),
        _spelling)
    FROM __pg.__all_types WHERE _oid = id);
CREATE MACRO to_regclass(spelling) AS coalesce(
    (SELECT _oid FROM __pg.__relations WHERE lower(replace(spelling, '"', '')) IN (
        lower(_namespace || '.' || _name), if(_namespace = current_schema(), lower(_name), NULL), _oid::TEXT)),
    if(spelling IN ('pg_class', 'pg_catalog.pg_class'), 1259, NULL));
CREATE MACRO to_regtype(spelling) AS
    (SELECT min(_oid) FROM __pg.__all_types WHERE lower(spelling) IN (_name, _spelling));
CREATE MACRO to_regnamespace(spelling) AS (SELECT _oid FROM __pg.__namespaces WHERE _name = spelling);
CREATE MACRO pg_regclass_name(id) AS (
    SELECT if(_namespace = current_schema(), _name, _namespace || '.' || _name)
    FROM __pg.__relations WHERE _oid = id);
CREATE MACRO pg_regtype_name(id) AS (SELECT _spelling FROM __pg.__all_types WHERE _oid = id);
CREATE MACRO pg_regnamespace_name(id) AS (SELECT _name FROM __pg.__namespaces WHERE _oid = id);
CREATE MACRO quote_ident(word) AS
    if(regexp_full_match(word, '[a-z_][a-z0-9_]*'), word, '"' || replace(word, '"', '""') || '"');
CREATE MACRO array_upper(items, dimension) AS nullif(len(items), 0);

-- BI tools write times with these. DuckDB needs a constant format, which `error` is not, so a
-- pattern that is not listed becomes a format that it refuses.
CREATE MACRO __time_format(pattern) AS CASE
    WHEN regexp_full_match(pattern, '(YYYY|YY|MM|DDD?|HH24|HH12|MI|SS|MS|US|[AP]M|Mon|Dy|"T"|[-/:., ])*')
    THEN (pattern).replace('YYYY', '%Y').replace('YY', '%y').replace('MM', '%m').replace('DDD', '%j')
        .replace('DD', '%d').replace('HH24', '%H').replace('HH12', '%I').replace('MS', '%g')
        .replace('SS', '%S').replace('US', '%f').replace('AM', '%p').replace('PM', '%p')
        .replace('Mon', '%b').replace('Dy', '%a').replace('MI', '%M').replace('"T"', 'T')
    ELSE pattern || ', which is not supported. Use strftime or strptime. %!' END;
CREATE MACRO to_char(moment, pattern) AS strftime(moment, __pg.__time_format(pattern));
CREATE MACRO to_date(written, pattern) AS strptime(written, __pg.__time_format(pattern))::DATE;
CREATE MACRO to_timestamp(seconds) AS system.main.to_timestamp(seconds),
    (written, pattern) AS strptime(written, __pg.__time_format(pattern))::TIMESTAMPTZ;

CREATE VIEW __information.schemata AS
    SELECT _database AS catalog_name, nspname AS schema_name, _user AS schema_owner
    FROM __pg.pg_namespace, __pg.__login;
CREATE VIEW __information.tables AS
    SELECT _database AS table_catalog, _namespace AS table_schema, _name AS table_name,
        if(_view IS NULL, 'BASE TABLE', 'VIEW') AS table_type, 'NO' AS is_insertable_into
    FROM __pg.__relations, __pg.__login;
CREATE VIEW __information.views AS
    SELECT _database AS table_catalog, _namespace AS table_schema, _name AS table_name,
        _view AS view_definition, 'NO' AS is_updatable
    FROM __pg.__relations, __pg.__login WHERE _view IS NOT NULL;
CREATE VIEW __information.columns AS
    SELECT _database AS table_catalog, r._namespace AS table_schema, r._name AS table_name,
        c._name AS column_name, _position::INT AS ordinal_position, NULL::TEXT AS column_default,
        'YES' AS is_nullable, if(_element > 0, 'ARRAY', _spelling) AS data_type,
        NULL::INT AS character_maximum_length, NULL::INT AS character_octet_length,
        if(_modifier > 0, _modifier >> 16, NULL) AS numeric_precision,
        if(_modifier > 0, 10, NULL) AS numeric_precision_radix,
        if(_modifier > 0, _modifier % 65536 - 4, NULL) AS numeric_scale,
        if(starts_with(t._name, 'time'), 6, NULL) AS datetime_precision,
        NULL::TEXT AS collation_name, NULL::TEXT AS domain_name, _database AS udt_catalog,
        'pg_catalog' AS udt_schema, t._name AS udt_name, 'NO' AS is_identity,
        'NEVER' AS is_generated, 'NO' AS is_updatable
    FROM __pg.__columns c JOIN __pg.__relations r ON r._oid = _relation
    JOIN __pg.__all_types t ON t._oid = _type, __pg.__login;
CREATE TABLE __information.routines (
    routine_catalog TEXT, routine_schema TEXT, routine_name TEXT, routine_type TEXT,
    specific_schema TEXT, specific_name TEXT, data_type TEXT);
