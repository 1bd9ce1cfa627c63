-- For both PostgreSQL and MySQL.
CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL);
CREATE TABLE orders (
    id int PRIMARY KEY,
    customer int NOT NULL,
    total decimal(10, 2) NOT NULL,
    FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE
);
INSERT INTO customers VALUES (1, 'Corner shop'), (2, 'Market stall');
INSERT INTO orders VALUES (1, 1, 19.90), (2, 1, 5.00), (3, 2, 120.00);
