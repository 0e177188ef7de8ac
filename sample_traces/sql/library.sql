-- A made-up library. To build it: sqlite3 databases/library.sqlite < library.sql
PRAGMA page_size = 512;
CREATE TABLE author (id INTEGER PRIMARY KEY, name TEXT, country TEXT);
CREATE TABLE book (id INTEGER PRIMARY KEY, title TEXT, author_id INTEGER REFERENCES author, genre TEXT, published TEXT, pages INTEGER);
CREATE TABLE member (id INTEGER PRIMARY KEY, name TEXT, city TEXT, is_student TEXT);
CREATE TABLE loan (member_id INTEGER REFERENCES member, book_id INTEGER REFERENCES book, "due date" TEXT);
CREATE TABLE fine (member_id INTEGER REFERENCES member, amount REAL);
INSERT INTO author VALUES (1, 'Author A', 'France'), (2, 'Author B', 'Kenya'), (3, 'Author C', 'Kenya'), (4, 'Author D', 'Peru');
INSERT INTO book VALUES
    (1, 'Salt Roads', 1, 'Poetry', '1998-04-02', 90),
    (2, 'Night Ferry', 1, 'Crime', '2004-09-17', 310),
    (3, 'Dry Season', 2, 'Poetry', '2004-01-30', 120),
    (4, 'Who Took the Bell?', 3, 'True Crime', '2015-06-11', 280),
    (5, 'Last Tram', 3, 'Crime', '2021-11-05', 350),
    (6, 'Second Tide', 1, 'Crime', '2022-03-08', 330);
INSERT INTO member VALUES (1, 'Member A', 'Lyon', 'Y'), (2, 'Member B', 'Nakuru', 'N'), (3, 'Member C', 'Lyon', 'N');
INSERT INTO loan VALUES (1, 1, '2024-02-01'), (1, 2, '2024-02-15'), (2, 2, '2024-03-09'), (3, 5, '2025-01-20');
