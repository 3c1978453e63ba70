import java.sql.*;

/** Prints what PostgreSQL's JDBC driver reads from the address in its argument. */
public class Jdbc {
    static void print(ResultSet rows, String... columns) throws SQLException {
        while (rows.next()) {
            StringBuilder line = new StringBuilder();
            for (String column : columns) {
                Object value = rows.getObject(column);
                if (value instanceof Array array) value = java.util.List.of((Object[]) array.getArray());
                line.append(value).append('|');
            }
            System.out.println(line);
        }
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection db = DriverManager.getConnection(arguments[0])) {
            DatabaseMetaData meta = db.getMetaData();
            print(meta.getCatalogs(), "TABLE_CAT");
            print(meta.getSchemas(), "TABLE_SCHEM");
            print(meta.getTables(null, null, "%", new String[] {"TABLE", "VIEW"}),
                "TABLE_SCHEM", "TABLE_NAME", "TABLE_TYPE", "REMARKS");
            print(meta.getColumns(null, "public", "orders", "%"), "COLUMN_NAME", "TYPE_NAME", "DECIMAL_DIGITS");
            print(meta.getPrimaryKeys(null, "public", "orders"), "COLUMN_NAME");
            print(meta.getImportedKeys(null, "public", "orders"), "FK_NAME");
            print(meta.getIndexInfo(null, "public", "orders", false, true), "INDEX_NAME");
            print(meta.getFunctions(null, "public", "%"), "FUNCTION_NAME");
            print(meta.getProcedures(null, "public", "%"), "PROCEDURE_NAME");
            print(meta.getTablePrivileges(null, "public", "orders"), "PRIVILEGE");
            meta.getTypeInfo().next();
            meta.getSQLKeywords();
            db.setReadOnly(true);
            db.setTransactionIsolation(db.getTransactionIsolation());

            PreparedStatement query = db.prepareStatement(
                "SELECT * FROM orders WHERE id >= ? AND day > ? AND amount < ? AND name <> ?");
            for (int run = 0; run < 7; run++) {  // From the sixth on, it asks for binary.
                query.setInt(1, 1);
                query.setDate(2, Date.valueOf("2026-01-02"));
                query.setBigDecimal(3, new java.math.BigDecimal("2.501"));
                query.setString(4, "it's");
                print(query.executeQuery(), "id", "amount", "day", "name", "pair");
            }

            query = db.prepareStatement("SELECT TIMESTAMP '2026-01-02 03:04:05' = ? AND TIME '03:04:05' = ? AS same");
            query.setTimestamp(1, Timestamp.valueOf("2026-01-02 03:04:05"));
            query.setTime(2, Time.valueOf("03:04:05"));
            print(query.executeQuery(), "same");

            db.setAutoCommit(false);
            Statement paged = db.createStatement();
            paged.setFetchSize(2);
            print(paged.executeQuery("SELECT id FROM orders ORDER BY id"), "id");
            db.commit();
        }
    }
}
