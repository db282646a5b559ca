extends: [../linger4.yaml, ../base/generalist.yaml]
