MACRO (arguments (cents BIGINT), returns DECIMAL(10, 2));

@cents * 0.01
