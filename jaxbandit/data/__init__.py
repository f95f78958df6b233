"""Read your own tables, as environments or as logs of decisions. Reading a log does not import JAX.

**Dates** can be written as `2024-01-31`, `31.01.2024`, `1/31/24`, `31 Jan 2024`, `2024-Jan-31` or `January 31, 2024`.
Month names must be in English. A two-digit year is taken to be between 1969 and 2068. A time can have a comma before
its milliseconds, and an offset such as `+02:00` or `UTC-5`. A date that was saved as a number, such as `20240131`, is
read as a number.

**Decimal marks** are detected for each column. If all its numbers look like `1.250` or `1,250`, the separator and the
other columns decide:

- With semicolons, `1,250` is 1.25 if the file's other numbers have decimal commas.
- With semicolons, `1.250` is 1250 if the columns that you use have decimal commas. If they have decimal points, it is
  1.25, with a warning.
- With any other separator, `1,250` is 1250 if the file's other numbers have decimal points. If the columns that you
  use have decimal commas, it is 1.25, with a warning.
- With any other separator, `1.250` is 1.25. If the other numbers have decimal commas, you get a warning, or an error
  if you use those columns.

In all other cases, you must pass `decimal=`.
"""

from jaxbandit.data.labelled import classification, rewards
from jaxbandit.data.log_reader import log
from jaxbandit.data.logs import Log
from jaxbandit.data.preprocessing import Preprocessing

__all__ = ["Log", "Preprocessing", "classification", "log", "rewards"]
