"""Where a round is measured: in this process (`direct`, `in_process`), or in a child (`forked`).

The children of one `ForkedWorker`, each the parent of the next:

    keeper              only waits, and then kills whatever is left
      fork server       has imported frameworks, and none of the user's code
        template        has imported one benchmark file
          process       measures

`templates` decides which to start, `process` talks to one, and `serve` is what runs inside it. In `servers`
are the fork servers that outlive a worker.
"""
