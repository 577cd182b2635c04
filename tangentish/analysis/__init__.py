"""Facts about a program that the passes go by. Nothing here changes one."""
