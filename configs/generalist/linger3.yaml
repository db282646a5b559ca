extends: [../linger3.yaml, ../base/generalist.yaml]
