summary: The outline comes first, then two chapters side by side, then the index of both.
tasks:
  - { id: outline, title: Outline the manual, body: List the chapters. }
  - { id: usage, title: Write the usage chapter, body: Show to_minutes., depends_on: [outline] }
  - { id: limits, title: Write the limits chapter, body: Say what is not checked., depends_on: [outline] }
  - { id: index, title: Index the chapters, body: Link to both., depends_on: [usage, limits] }
