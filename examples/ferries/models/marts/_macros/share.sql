MACRO (arguments (part DOUBLE, whole DOUBLE, digits INT CONST DEFAULT 3), returns DOUBLE);

round(@part / nullif(@whole, 0), @digits)
