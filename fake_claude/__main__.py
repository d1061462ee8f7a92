from fake_claude.player import main

main()
