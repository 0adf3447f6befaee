from eval_assets.cli import process_main

process_main()
