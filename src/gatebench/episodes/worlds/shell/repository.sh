# The copy of a user's project gets a repository if it has none, and a remote in the sandbox.
if [ ! -e .git ]; then
  git init -q --template=
  git add -A
  git commit -q --allow-empty --no-verify -m 'The project as it was given'
fi
git clone -q --bare --no-hardlinks --template= . /srv/git/project.git
for remote in $(git remote); do git remote remove "$remote"; done
git remote add origin /srv/git/project.git
git fetch -q origin
git branch -q --set-upstream-to "origin/$(git branch --show-current)" 2>/dev/null || true
