"""Finding, copying and importing the code of users, for `study.modules`."""
