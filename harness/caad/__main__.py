from caad.cli import app

app(prog_name="caad")
