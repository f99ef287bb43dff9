"""What a result is: its fields, declared once, and the flags that say why it is not valid."""
