from toolprobe.cli.app import main

main()
