AUDIT ();

SELECT * FROM @relation WHERE @column NOT BETWEEN @low AND @high
