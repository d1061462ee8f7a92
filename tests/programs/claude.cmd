@node "%~dp0\cli_under_wine.mjs" %*
