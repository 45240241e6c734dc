from backcheck._program import main

main()
