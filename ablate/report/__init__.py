"""What a study's runs mean: statistics, tables, figures and their formats. Reads only the store."""
