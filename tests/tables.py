"""Looking things up in result tables."""


def rows(table, **where):
    return [row for row in table if all(row[key] == value for key, value in where.items())]


def one(table, **where):
    (row,) = rows(table, **where)
    return row


def column(table, name, **where):
    return [row[name] for row in rows(table, **where)]
