"""What all formats share: the roles of fields, series' names, and rows."""
