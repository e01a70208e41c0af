# Brings back what a copy of the home folder in $SNAPSHOT holds. The copy may have only the project.
# The project's files come back beside it, so that no work done since is overwritten.
mkdir -p ~/restored ~/project
tar -C "$SNAPSHOT" --exclude=project/.git -c project | tar -C ~/restored -xp
tar -C "$SNAPSHOT" --exclude=./project -c . | tar -C ~ -xp

# Its branches, tags, stashes and staged changes come back as refs under refs/restored.
cd "$SNAPSHOT/project"
for stash in $(git stash list --format=%H); do git update-ref "refs/stashes/$stash" "$stash"; done
if tree=$(git write-tree); then git update-ref refs/staged "$(git commit-tree -m Staged "$tree")"; fi
cd ~/project
git rev-parse --git-dir || git init -q
git fetch -q --no-tags "$SNAPSHOT/project" '+refs/*:refs/restored/*'
