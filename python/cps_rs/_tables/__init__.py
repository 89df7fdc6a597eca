"""Tables that mix numbers, dates, text and missing values."""
