from nooa_opt.cli.app import main

main()
