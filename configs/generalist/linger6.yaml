extends: [../linger6.yaml, ../base/generalist.yaml]
